package org.pgtandem.internal.target.largeobject;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.target.globals.ObjectAcl;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * A summary of one large object, which is equal on two servers when the objects are equal.
 *
 * @param readable whether our role may read the content; if not, the content is unknown
 * @param content the size and a hash of the bytes, in which a hole counts as zeros; empty if the bytes were not read
 * @param comment empty if there is none
 */
public record LargeObjectDigest(long oid, boolean readable, String content, ObjectAcl acl, String comment) {
    /**
     * Returns which of "content", "owner", "privileges" and "comment" differ in the target's object, when this is the
     * source's. Content that was not read on either side always counts as different.
     */
    public List<String> differencesIn(LargeObjectDigest target, SubscriptionSettings settings) {
        ObjectAcl wanted = acl.expectedOnTarget(target.acl, settings);
        List<String> differences = new ArrayList<>();
        if (!hasContentOf(target)) {
            differences.add("content");
        }
        if (!wanted.owner().equals(target.acl.owner())) {
            differences.add("owner");
        }
        if (!wanted.equals(target.acl.withOwner(wanted.owner()))) {
            differences.add("privileges");
        }
        if (!comment.equals(target.comment)) {
            differences.add("comment");
        }
        return differences;
    }

    boolean hasContentOf(LargeObjectDigest other) {
        return !content.isEmpty() && content.equals(other.content);
    }
}
