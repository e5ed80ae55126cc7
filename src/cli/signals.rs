//! The signals that a server answers to.

/// Ctrl-C, and a service manager's request to stop.
#[cfg(unix)]
pub struct Stop([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Stop {
    pub fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
pub struct Stop(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Stop {
    pub fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}

/// Calls `action` on each SIGHUP, from now on.
#[cfg(unix)]
pub fn on_hangup(action: impl Fn() + Send + 'static) -> std::io::Result<()> {
    let mut hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            tokio::task::block_in_place(&action);
        }
    });
    Ok(())
}

#[cfg(windows)]
pub fn on_hangup(_: impl Fn()) -> std::io::Result<()> {
    Ok(())
}
