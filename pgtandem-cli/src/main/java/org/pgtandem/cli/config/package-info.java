/** Settings, from flags, the environment and a TOML file. No error here repeats a value, which may hold a password. */
@NullMarked
package org.pgtandem.cli.config;

import org.jspecify.annotations.NullMarked;
