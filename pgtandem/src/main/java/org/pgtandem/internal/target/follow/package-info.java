/**
 * Changes the target's schema to follow the source's catalog, for a subscription without event triggers and for a
 * repair. Start at {@link org.pgtandem.internal.target.follow.CatalogFollower}.
 */
@NullMarked
package org.pgtandem.internal.target.follow;

import org.jspecify.annotations.NullMarked;
