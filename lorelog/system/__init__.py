"""The operating system. Every POSIX-only call of the application is here, apart from the hook's."""
