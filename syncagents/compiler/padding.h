// The plugin's pass that lays stack frames out differently for each variant.
#pragma once

void register_padding(const char* plugin_name, unsigned variant);
