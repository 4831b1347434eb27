/**
 * The library's entry points. {@link org.pgtandem.Subscription} keeps a second database equal to a first,
 * {@link org.pgtandem.ChangeStream} hands a database's changes to a program, and {@link org.pgtandem.TopicSink} applies the
 * records of such a stream to a database.
 */
@NullMarked
package org.pgtandem;

import org.jspecify.annotations.NullMarked;
