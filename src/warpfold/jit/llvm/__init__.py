"""Writing functions in LLVM's IR, and turning them into machine code for this processor."""
