package org.pgtandem.internal.subscription.apply;

import org.pgtandem.internal.target.ddl.DdlReplay;
import org.pgtandem.internal.target.sequence.SequenceMirror;

/** What carries the parts of the stream that do not go through the applier's own statements. */
public record Carriers(DdlReplay replay, SequenceMirror sequences, ParallelApply parallelApply) {}
