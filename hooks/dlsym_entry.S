/* dlsym and dlvsym themselves. The C library resolves RTLD_NEXT and RTLD_DEFAULT relative to the
 * return address, so a lookup is passed on by a jump, which C cannot promise. hooks/dlsym.c
 * decides: a route takes the lookup's three argument registers, and then the return address. */

    .macro LOOKUP name, route
    .text
    .globl \name
    .type \name, %function
    .hidden \route
    .p2align 4
\name:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    mov (%rsp), %rcx
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    call \route
    mov %rdx, %r11
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    test %r11, %r11
    jz 1f
    jmp *%r11
1:  ret
#elif defined(__aarch64__)
    hint #34 /* bti c */
    stp x29, x30, [sp, #-48]!
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -48
    .cfi_offset x30, -40
    mov x29, sp
    stp x0, x1, [sp, #16]
    str x2, [sp, #32]
    mov x3, x30
    bl \route
    mov x16, x1
    cbz x16, 1f
    ldp x0, x1, [sp, #16]
    ldr x2, [sp, #32]
1:  ldp x29, x30, [sp], #48
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    cbz x16, 2f
    br x16
2:  ret
#else
#error "tiershim supports x86-64 and aarch64"
#endif
    .cfi_endproc
    .size \name, . - \name
    .endm

    LOOKUP dlsym, ts_dlsym_route
    LOOKUP dlvsym, ts_dlvsym_route

    .section .note.GNU-stack, "", %progbits
