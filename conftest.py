pytest_plugins = ["claimbench.plugin"]
