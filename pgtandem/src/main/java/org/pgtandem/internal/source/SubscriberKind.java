package org.pgtandem.internal.source;

/**
 * The kinds of subscriber. The source-side code treats them alike, except in the wording and the hints of its messages.
 */
public enum SubscriberKind {
    SUBSCRIPTION(
            "target", "Run `pgtandem resync --all`, which copies every table again while the target stays readable."),
    STREAM("output", "Run `pgtandem drop --yes`, and start the stream again with an empty output.");

    private final String destination;
    private final String gapHint;

    SubscriberKind(String destination, String gapHint) {
        this.destination = destination;
        this.gapHint = gapHint;
    }

    /** What messages call the side that receives the changes. */
    String destination() {
        return destination;
    }

    /** What the user can do about changes that cannot be read any more. */
    public String gapHint() {
        return gapHint;
    }
}
