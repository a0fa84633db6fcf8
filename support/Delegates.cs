using System;
using System.Runtime.CompilerServices;

namespace Passlab;

/// A delegate is a target, and a function that takes the target first. A multicast delegate is its own target.
static class Delegates
{
    public static bool InternalEqualTypes(object a, object b) => a.GetType() == b.GetType();

    public static bool Equals(Delegate self, object other) =>
        other is Delegate that && InternalEqualTypes(self, that) && self._target == that._target && self._methodPtr == that._methodPtr;

    public static int GetHashCode(Delegate self) => Vm.IdentityHash(self._target) * 33 + Vm.IdentityHash(self.GetType());

    static void RequireTarget(object target)
    {
        if (target is null)
            MulticastDelegate.ThrowNullThisInDelegateToInstance();
    }

    static int Count(MulticastDelegate list) => (int)list._invocationCount;
    static object At(MulticastDelegate list, int index) => ((object[])list._invocationList)[index];
}

static class MulticastDelegates
{
    public static MulticastDelegate NewMulticastDelegate(MulticastDelegate sample, object[] list, int count, bool isMulticast)
    {
        var result = (MulticastDelegate)Vm.Clone(sample);
        (result._target, result._methodPtr) = (result, PerType.MulticastInvoker(sample));
        (result._invocationList, result._invocationCount) = (list, count);
        return result;
    }
}
