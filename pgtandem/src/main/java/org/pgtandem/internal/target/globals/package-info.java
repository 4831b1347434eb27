/**
 * Copies the globals, which lie outside any schema: roles, and the settings and privileges of the database and the
 * server.
 */
@NullMarked
package org.pgtandem.internal.target.globals;

import org.jspecify.annotations.NullMarked;
