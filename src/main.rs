fn main() -> std::process::ExitCode {
    flowsentry::main()
}
