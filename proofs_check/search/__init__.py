"""Finding proofs and witnesses. Nothing here is trusted: the kernel checks what it returns."""
