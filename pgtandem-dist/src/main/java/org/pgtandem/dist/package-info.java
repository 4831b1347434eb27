/**
 * Generates the man pages and shell completions from picocli's model of the commands. Only the build runs this code.
 */
@NullMarked
package org.pgtandem.dist;

import org.jspecify.annotations.NullMarked;
