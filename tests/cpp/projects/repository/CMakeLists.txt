# Marks the root of the repository around the project.
