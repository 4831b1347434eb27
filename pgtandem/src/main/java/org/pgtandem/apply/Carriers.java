package org.pgtandem.apply;

import org.pgtandem.ddl.Replay;
import org.pgtandem.sequence.SequenceMirror;

/** What carries the parts of the stream that are not rows. */
public record Carriers(Replay replay, SequenceMirror sequences) {}
