//! `cargo drill`. It is a benchmark so that Cargo builds the release binary for it.

use std::process::ExitCode;

fn main() -> ExitCode {
    match devcluster::drill::main(env!("CARGO_BIN_EXE_masthand").as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
