/**
 * The library's entry points. {@link org.pgtandem.Subscription} replicates one database to another,
 * {@link org.pgtandem.ChangeStream} delivers a database's changes to a program, and {@link org.pgtandem.TopicSink}
 * applies the records of such a stream to a database.
 */
@NullMarked
package org.pgtandem;

import org.jspecify.annotations.NullMarked;
