"""One queue model for both dialects: compiling configs, mapping apps, guarantees and limits."""
