// Nothing in this folder may mention UnityEngine: the stand-in player is built from the same files.
namespace Turtleseek
{
    /// <summary>All that differs between Unity and the stand-in.</summary>
    public interface IPainter
    {
        string Name { get; }
        string Version { get; }
        /// <summary>Empty if there is no graphics device.</summary>
        string Device { get; }
        /// <summary>Held outside the managed heap.</summary>
        long NativeBytes { get; }

        void Load(long slot, Office office);
        void Free(long slot);
        /// <summary>Draws each view into its own picture in `samples`.</summary>
        void Draw(View[] views, Samples samples);
    }
}
