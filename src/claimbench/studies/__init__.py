"""The built-in studies. Each is found through its entry point, as an outside one is."""
