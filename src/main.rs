fn main() -> std::process::ExitCode {
    masthand::run(std::env::args_os())
}
