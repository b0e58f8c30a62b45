"""Running users' Python files, with `import asc` mapped onto ours."""
