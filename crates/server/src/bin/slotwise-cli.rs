fn main() -> std::process::ExitCode {
    slotwise_cli::main()
}
