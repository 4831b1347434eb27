/**
 * The implementation. Nothing below this package is API.
 *
 * <p>Data flows from {@code source} through {@code mapping} to {@code target}. The packages {@code subscription},
 * {@code stream} and {@code sink} assemble those three into commands. docs/internals/architecture.md traces the paths.
 */
@NullMarked
package org.pgtandem.internal;

import org.jspecify.annotations.NullMarked;
