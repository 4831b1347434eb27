/**
 * A model of a database's schema, and the {@link org.pgtandem.internal.schema.Differ}, which writes the SQL that turns
 * one model into another. Only {@link org.pgtandem.internal.schema.ModelReader} uses a connection.
 */
@NullMarked
package org.pgtandem.internal.schema;

import org.jspecify.annotations.NullMarked;
