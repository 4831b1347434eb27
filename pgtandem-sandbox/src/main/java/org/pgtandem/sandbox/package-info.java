/**
 * Throwaway PostgreSQL servers. {@link org.pgtandem.sandbox.Postgres} finds or installs the programs, and
 * {@link org.pgtandem.sandbox.Server} runs them.
 */
@NullMarked
package org.pgtandem.sandbox;

import org.jspecify.annotations.NullMarked;
