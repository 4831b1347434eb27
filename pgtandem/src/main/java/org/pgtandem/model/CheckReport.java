package org.pgtandem.model;

import java.util.List;

/** What a check found. Only the library implements this, and later releases may add methods. */
public interface CheckReport {
    /** What keeps a run from starting. */
    List<Problem> obstacles();

    /** What does not keep a run from starting, but is not carried or may surprise. */
    List<Problem> warnings();

    /** A line for each thing that a run would create, alter or copy. */
    List<String> plan();
}
