/// A request is hundreds of small, short-lived blocks, which system allocators are slow with.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    toolfare::main()
}
