/** Terminal output: log lines, progress bars and the formatting of figures. */
@NullMarked
package org.pgtandem.cli.terminal;

import org.jspecify.annotations.NullMarked;
