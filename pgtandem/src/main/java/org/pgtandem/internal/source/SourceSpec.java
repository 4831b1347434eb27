package org.pgtandem.internal.source;

/**
 * What the source-side code needs to know about a subscriber, which is a subscription or a stream. The stored row of
 * each implements this interface, so the code in {@code source} does not depend on where that row is stored or where
 * the changes go.
 */
public interface SourceSpec {
    /** The subscriber's random id. Everything that we create on the source for it is named after the id. */
    String id();

    /** The name that the user gave the subscriber. */
    String name();

    SubscriberKind kind();

    SourceOptions sourceOptions();

    /** Whether the subscriber's setup has finished, so that it depends on its present slot and publication. */
    boolean isRunning();

    /** The {@link Publication#version} with which the subscriber's setup finished. */
    String publicationVersion();

    /** The name of both the subscriber's slot and its publication. */
    default String objectName() {
        return objectNameOf(id());
    }

    /** The name of the slot and the publication of the subscriber with this id. */
    static String objectNameOf(String id) {
        return "pgtandem_" + id;
    }
}
