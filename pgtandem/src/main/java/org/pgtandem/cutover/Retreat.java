package org.pgtandem.cutover;

import org.pgtandem.connect.Database;
import org.pgtandem.fence.Fence;
import org.pgtandem.fence.Tidying;
import org.pgtandem.state.EventTriggers;

/** Undoes a cutover that is not decided. The source opens first, and needs no target for that. Each step can be repeated. */
final class Retreat {
    private final String name;
    private final String id;
    private final Database source;

    Retreat(String name, String id, Database source) {
        this.name = name;
        this.id = id;
        this.source = source;
    }

    /** Returns false, and changes nothing, if the cutover is decided. */
    boolean openSource() {
        Fence fence = new Fence(source);
        fence.release(holder -> holder.subscription().equals(id) && !holder.isDecided());
        return fence.holder(id).isEmpty();
    }

    void cleanUp(Database target) {
        EventTriggers.muteSession(target);
        Fence targetFence = new Fence(target);
        targetFence.release(holder -> holder.subscription().equals(id));
        WayBack.discard(name, source, target);
        Tidying.removeFence(target);
        Tidying.removeFence(source);
    }
}
