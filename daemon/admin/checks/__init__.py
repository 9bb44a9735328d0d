"""What `retinue doctor` looks at: one subject a module, each listed in `doctor.CHECKS`."""
