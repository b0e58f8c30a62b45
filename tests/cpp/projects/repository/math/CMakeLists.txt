# Marks the folders that belong to the repository around the project.
