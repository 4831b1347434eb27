/**
 * Contains all code that writes to a target database. Each subpackage is responsible for one kind of data or object.
 */
@NullMarked
package org.pgtandem.internal.target;

import org.jspecify.annotations.NullMarked;
