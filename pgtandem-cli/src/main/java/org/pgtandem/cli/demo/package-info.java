/**
 * The demo, which replicates a small shop under load between two temporary servers and shows one feature in each scene.
 */
@NullMarked
package org.pgtandem.cli.demo;

import org.jspecify.annotations.NullMarked;
