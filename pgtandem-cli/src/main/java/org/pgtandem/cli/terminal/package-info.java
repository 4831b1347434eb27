/** What a person sees on stderr: log lines and progress bars. */
@NullMarked
package org.pgtandem.cli.terminal;

import org.jspecify.annotations.NullMarked;
