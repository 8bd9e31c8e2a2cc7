fn main() -> std::process::ExitCode {
    slotwise_check::main()
}
