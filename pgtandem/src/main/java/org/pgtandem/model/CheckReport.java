package org.pgtandem.model;

import java.util.List;

/** The result of a check. Only the library implements this interface, and later releases may add methods. */
public interface CheckReport {
    /** Returns the problems that prevent a run from starting. */
    List<Problem> obstacles();

    /** Returns the problems that do not prevent a start, such as objects that will not be replicated. */
    List<Problem> warnings();

    /** Returns a line for each thing that a run would create, alter or copy. */
    List<String> plan();
}
