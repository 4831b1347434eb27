/**
 * The stage between source and target. It is the only place where a source name becomes a target name, a row is filtered
 * or a value is masked. Start at {@link org.pgtandem.internal.mapping.Mapping}.
 */
@NullMarked
package org.pgtandem.internal.mapping;

import org.jspecify.annotations.NullMarked;
