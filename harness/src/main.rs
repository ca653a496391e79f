fn main() -> std::process::ExitCode {
    toolfare::main()
}
