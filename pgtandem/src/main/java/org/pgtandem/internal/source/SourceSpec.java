package org.pgtandem.internal.source;

/**
 * What the source half needs to know about a subscriber, which is a subscription or a stream. The stored row of each
 * implements it, so the code in {@code source} does not depend on where that row is stored or where the changes go.
 */
public interface SourceSpec {
    /** The subscriber's random id. Everything that we create on the source for it is named after the id. */
    String id();

    /** The name that the user gave it. */
    String name();

    SubscriberKind kind();

    SourceOptions sourceOptions();

    /** Whether its setup has finished, so that it depends on its present slot and publication. */
    boolean isRunning();

    /** The {@link Publication#version} with which its setup finished. */
    String publicationVersion();

    /** The name of both its slot and its publication. */
    default String objectName() {
        return objectNameOf(id());
    }

    /** The name of the slot and the publication of the subscriber with this id. */
    static String objectNameOf(String id) {
        return "pgtandem_" + id;
    }
}
