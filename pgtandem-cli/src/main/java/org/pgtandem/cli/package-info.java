/** The command line: a class per command, each a thin call into the library. */
@NullMarked
package org.pgtandem.cli;

import org.jspecify.annotations.NullMarked;
