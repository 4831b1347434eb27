/** What we set up on the source database: the replication slot, the publication and replica identities. */
@NullMarked
package org.pgtandem.internal.source;

import org.jspecify.annotations.NullMarked;
