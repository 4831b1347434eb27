package org.pgtandem.internal.target.largeobject;

import java.util.ArrayList;
import java.util.List;
import org.pgtandem.internal.target.globals.ObjectAcl;
import org.pgtandem.internal.target.store.SubscriptionSettings;

/**
 * One large object, in a form that is equal on two servers when the objects are.
 *
 * @param readable whether our role may read the content; if not, nothing is known of it
 * @param content the size and a hash of the bytes, in which a hole counts as zeros; empty if they were not read
 * @param comment empty for none
 */
public record LargeObjectDigest(long oid, boolean readable, String content, ObjectAcl acl, String comment) {
    /**
     * Which of "content", "owner", "privileges" and "comment" the target's object has wrong, when this is the source's.
     * Content that either side may not read is never taken to be equal.
     */
    public List<String> differencesIn(LargeObjectDigest target, SubscriptionSettings settings) {
        ObjectAcl wanted = acl.carriedTo(target.acl, settings);
        List<String> differences = new ArrayList<>();
        if (!hasContentOf(target)) {
            differences.add("content");
        }
        if (!wanted.owner().equals(target.acl.owner())) {
            differences.add("owner");
        }
        if (!wanted.equals(target.acl.givenTo(wanted.owner()))) {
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
