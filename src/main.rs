fn main() -> std::process::ExitCode {
    loadwatch::cli::main()
}
