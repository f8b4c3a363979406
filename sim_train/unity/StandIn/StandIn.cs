using System;
using System.Collections.Generic;

namespace Turtleseek
{
    /// <summary>A player without Unity: the same link and offices, drawn by a software rasteriser.</summary>
    public sealed class StandIn : IPainter
    {
        readonly Dictionary<long, Office> offices = new Dictionary<long, Office>();
        readonly Rasteriser rasteriser = new Rasteriser();

        public string Name => "stand-in";
        public string Version => $"CLR {Environment.Version}";
        public string Device => "a software rasteriser";
        public long NativeBytes => 0;

        public void Load(long slot, Office office) => offices.Add(slot, office);
        public void Free(long slot) => offices.Remove(slot);

        public void Draw(View[] views, Samples samples)
        {
            for (int at = 0; at < views.Length; at++) rasteriser.Draw(offices[views[at].Slot], views[at], samples, at);
        }

        static int Main()
        {
            using (Link link = Link.Connect(Link.GivenPort() ?? Link.EditorPort, new StandIn()))
            {
                if (link == null) Console.Error.WriteLine("no trainer is listening");
                while (link != null && link.Serve(-1)) { }
                return link == null ? 1 : 0;
            }
        }
    }
}
