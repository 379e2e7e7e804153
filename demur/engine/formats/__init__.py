"""How models write conversations, thoughts and tool calls. Text in, text out: no llama.cpp here.

The way in is `script`, and the way out is `parser`. `grammar` says what a reply may be.
This package is on the wake path, so whatever only tools need is imported when they are used.
"""
