"""The built-in methods, a module or package for each family."""
