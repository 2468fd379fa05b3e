# the plugin follows
