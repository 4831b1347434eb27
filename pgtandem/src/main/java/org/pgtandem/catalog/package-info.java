/** What the servers' catalogs say: tables, their columns and keys, the selection, snapshots and positions. */
@NullMarked
package org.pgtandem.catalog;

import org.jspecify.annotations.NullMarked;
