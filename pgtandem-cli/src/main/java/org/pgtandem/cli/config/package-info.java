/**
 * Reads settings from flags, the environment and a TOML file. No error message here quotes a value, because it may
 * contain a password.
 */
@NullMarked
package org.pgtandem.cli.config;

import org.jspecify.annotations.NullMarked;
