use std::process::ExitCode;

fn main() -> ExitCode {
    spikeloop::cli::main()
}
