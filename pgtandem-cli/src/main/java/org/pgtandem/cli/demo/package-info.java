/** The demo: a small shop under load, replicated between two throwaway servers, told in scenes. */
@NullMarked
package org.pgtandem.cli.demo;

import org.jspecify.annotations.NullMarked;
