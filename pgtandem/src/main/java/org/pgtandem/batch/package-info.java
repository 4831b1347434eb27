/** Many row changes as few statements, with the result of applying them in order. */
@NullMarked
package org.pgtandem.batch;

import org.jspecify.annotations.NullMarked;
