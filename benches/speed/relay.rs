//! Copies bytes to the cluster and back without reading them: the least that any extra hop can cost.

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

pub struct Relay {
    pub url: String,
    _runtime: Runtime,
}

impl Relay {
    pub fn to(cluster: &str) -> Result<Self> {
        let runtime = Runtime::new()?;
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let (url, cluster) =
            (format!("http://{}", listener.local_addr()?), cluster.trim_start_matches("http://").to_owned());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(copy(client, cluster.clone()));
            }
        });
        Ok(Self { url, _runtime: runtime })
    }
}

async fn copy(mut client: TcpStream, cluster: String) -> std::io::Result<()> {
    let mut node = TcpStream::connect(cluster).await?;
    [&client, &node].iter().try_for_each(|stream| stream.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut node).await.map(drop)
}
