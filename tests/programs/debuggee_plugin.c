// A library that debuggee.c loads while it runs.
volatile int plugin_uses = 1;  // not zero, or the loader would be the first to write it

void plugin_entry(void) { plugin_uses = plugin_uses + 1; }
